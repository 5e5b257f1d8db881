"""What a table of localizations is: its record, its columns, its blinks and its regions. Files are in `io`."""
