"""What the tabs are built from: their base class, fields, forms, plots and sheets."""
