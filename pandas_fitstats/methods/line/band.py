"""How well a line's height is known at each x, which a plot draws as a band."""

import numpy as np

from pandas_fitstats.inference.units import Units
from pandas_fitstats.methods.ols.regression import Regression
from pandas_fitstats.stats.wide import quiet
from pandas_fitstats.tally.evaluation import Grids

# In terms of the height at the mean of x, and of the rise over one standard deviation.
_RISE_AND_HEIGHTS = np.array([[0.0, 1], [1, 0], [1, 1]])


@quiet
def band(
    regression: Regression, units: Units | None, slope: np.ndarray, slope_se: np.ndarray
) -> Grids:
    """Give the point at which each line is known best, and the standard error there.

    At any x, the height's standard error is hypot(centre_se, (x − x_centre)·slope_se).
    """
    scaling, fit, _ = regression.fitted
    x_mean, y_mean = np.ldexp(scaling.centre, scaling.exponent)
    x_deviation = np.ldexp(1 / fit.whitening[0, 0], scaling.exponent[0])

    # In standard deviations of x: the point's distance from the mean, and centre_se / slope_se.
    shift, ratio = np.zeros(len(slope)), np.ones(len(slope))
    if units is not None:
        loadings = _RISE_AND_HEIGHTS[:, :, None].repeat(len(slope), axis=2)
        errors = regression.jackknife(units, loadings).error
        of_rise = errors[0]
        at_mean, further = np.where(of_rise > 0, (errors[1:] / of_rise) ** 2, 0)
        shift = np.where(of_rise > 0, (at_mean + 1 - further) / 2, 0)
        ratio = np.sqrt(np.maximum(at_mean - shift**2, 0))
    distance = np.nan_to_num(shift * x_deviation, posinf=0, neginf=0)
    return {
        "x_centre": x_mean + distance,
        "y_centre": y_mean + distance * slope,
        "centre_se": ratio * x_deviation * slope_se,
        "freedom": np.broadcast_to(regression.spread.freedom, (2, len(slope)))[1],
    }
