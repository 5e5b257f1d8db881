"""The camera, from the movie's noise."""

from punctum.localization.survey.camera.camera_choice import MAX_SCALE_ERROR, ChosenCamera
from punctum.localization.survey.camera.facade import NoiseEvidence, estimate_camera, rough_camera, weigh_noise

__all__ = ["MAX_SCALE_ERROR", "ChosenCamera", "NoiseEvidence", "estimate_camera", "rough_camera", "weigh_noise"]
