"""The gaze measures of the dataset."""

from fixation.measures.aoi_measures import AoiMeasure
from fixation.measures.base import GazeMeasure
from fixation.measures.blinks import BlinkMeasure
from fixation.measures.pupil import PupilMeasure
from fixation.measures.scanpath import ScanpathMeasure

MEASURES: dict[str, GazeMeasure] = {
    "aois": AoiMeasure(),
    "scanpath": ScanpathMeasure(),
    "pupil": PupilMeasure(),
    "blinks": BlinkMeasure(),
}
