"""The regression gate: a model's figures, saved for version control and compared later."""
