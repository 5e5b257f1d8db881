"""What a movie shows of its own camera and PSF, measured on a sample of its frames."""
