"""Pictures. Each function returns a Matplotlib figure, which has `savefig` and shows itself in Jupyter."""

from gonet.viz.boards import planes, position, receptive_field
from gonet.viz.charts import curves, win_rates
from gonet.viz.figures import save
from gonet.viz.images import feature_maps, filters, gallery

__all__ = [
    "curves",
    "feature_maps",
    "filters",
    "gallery",
    "planes",
    "position",
    "receptive_field",
    "save",
    "win_rates",
]
