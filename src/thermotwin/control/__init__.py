"""Controllers, and the one control period that live runs and scenarios share."""
