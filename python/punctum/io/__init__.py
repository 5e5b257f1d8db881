"""Files in and out. Other programs' conventions are converted here and nowhere else."""
