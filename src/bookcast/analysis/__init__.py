"""Market statistics, explanations and backtests."""
