"""What several folders of tests draw on: simulated samples, and files in other programs' formats."""
