"""Uses a trained model: loads it, decodes with it and evaluates it."""
