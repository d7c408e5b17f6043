"""What valid data is: observations, forecasts, project settings, periods and units."""
