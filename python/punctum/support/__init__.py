"""What every layer may use, and what knows nothing of microscopy: checks on arguments, filters, axes and types."""
