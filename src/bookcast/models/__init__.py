"""Fill and move models: fitting, predicting, saving and export."""
