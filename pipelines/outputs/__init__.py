"""Writing forecasts, samples and backtests as CF NetCDF."""
