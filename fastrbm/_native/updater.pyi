from enum import IntEnum

class Mode(IntEnum):
    WHOLE_STEP = 0
    GRADIENT_ONLY = 1
    UPDATE_ONLY = 2
