"""The inverter paper's forecaster: preparation, RTDG augmentation, GMRF selection and the STTr network."""
