"""Labels and scores in; metrics, thresholds, splits, intervals and reports out."""
