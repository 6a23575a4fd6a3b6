"""The constants of the model by which fixations are assigned to lines."""

from typing import NamedTuple


class LineModel(NamedTuple):
    """Vertical lengths are in line pitches, and horizontal ones in word pitches.

    The defaults are the result of `python -m benchmarks.reading_tuning`.

    Attributes:
        offset_sd, gain_sd: the priors of the constant vertical error, and of its change per line.
        drift_sd, slope_sd, curvature_sd: the priors of a line's own error, and of its linear and
            quadratic change along the line.
        line_memory: minus the log correlation of these three between consecutive lines.
        local_sd: the prior of an error that only neighboring fixations share.
        local_decay, local_decay_per_word: minus its log correlation per fixation, and per distance.
        noise_factor: the SD of independent noise, relative to the estimated scatter.
        wander_exponent: the power of the estimated wander with which the other SDs grow.
        saccade_scale, sweep_scale: the scales of a saccade within a line, and between lines.
        overshoot_scale: the scale of a fixation's distance beyond the ends of its line.
        sweep_weight, reverse_sweep_weight: of a move to the next line, and to the previous one.
        long_saccade_weight, jump_weight: of any other move within a line, and between lines.
        stray_weight, stray_repeat_weight: of a fixation on no line, and of a further one.
        stray_exponent: the power of the duration with which those weights fall.
        first_line_weight: the odds that reading starts on the first line.
        skip_weight: in sequential reading, of leaving a line unread.
        unread_weight: the factor by which text that was not yet read is preferred.
        shift_factor: in an unsteady recording, how readily an outlier is taken for a lasting shift.
        unsteady_weight: the prior odds of such a recording.
    """

    offset_sd: float = 0.242
    gain_sd: float = 0.00867
    drift_sd: float = 0.291
    slope_sd: float = 0.332
    curvature_sd: float = 0.379
    line_memory: float = 0.101
    local_sd: float = 0.0466
    local_decay: float = 0.261
    local_decay_per_word: float = 0.493
    noise_factor: float = 1.45
    wander_exponent: float = 0.569
    saccade_scale: float = 0.912
    sweep_scale: float = 1.88
    overshoot_scale: float = 0.297
    sweep_weight: float = 0.232
    reverse_sweep_weight: float = 0.00663
    long_saccade_weight: float = 0.00328
    jump_weight: float = 0.000374
    stray_weight: float = 0.00738
    stray_repeat_weight: float = 0.0972
    stray_exponent: float = 1.54
    first_line_weight: float = 6.17
    skip_weight: float = 0.0577
    unread_weight: float = 1.36
    shift_factor: float = 0.629
    unsteady_weight: float = 0.00157


DEFAULT_MODEL = LineModel()
