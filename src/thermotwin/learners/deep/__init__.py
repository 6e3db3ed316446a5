"""Networks that need torch to train. Once saved as ONNX they run without it."""
