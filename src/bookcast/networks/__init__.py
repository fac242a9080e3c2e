"""Plain PyTorch modules: encoders and heads."""
