"""Encoders turn a window of features into one vector.

Each is built as `Encoder(features, window, **options)` and maps (batch, window, features) to
(batch, encoder.width). The oldest row comes first; the last row is the decision time.
"""
