"""Data whose truth is known: cropped spots, ideal and realistic movies, tables of blinks, and the demo's experiment."""

from punctum.simulation.spots import expected_image, image_gradients, simulate_spots

__all__ = ["expected_image", "image_gradients", "simulate_spots"]
