"""Methods that only studies have. They are there to be compared with, and need no training."""

from pdecast.forecasters.methods import Method

RIVALS = {
    method.name: method
    for method in (
        Method("pysindy", "pdecast.experiments.equations.sindy:Sindy"),
        Method(
            "icnpde_fit_shipped",
            "pdecast.forecasters.icnpde_fit.shipped:shipped_blend",
            partner="terms",
        ),
    )
}
