"""A line on each method, experiment and setting that a report names."""

from collections.abc import Iterable

from pdecast.evaluation.tables import settings_of
from pdecast.report.results import Json, Results

METHODS = {
    "persistence": "Repeats the last frame.",
    "linear": "Repeats the last change. A method has to beat this and persistence to be of use.",
    "mean": "Repeats the mean of the frames shown.",
    "seasonal": "Fits cycles, a trend and a decaying anomaly to the frames shown.",
    "dmd": "Dynamic mode decomposition: a linear map from frame to frame, fitted to the frames "
    "shown.",
    "terms": "Finds an equation in named terms from the frames shown, and solves it. It needs no "
    "training.",
    "auto": "Tests several methods on the last of the frames shown, and weighs their forecasts "
    "lead by lead. It is the default of pdecast forecast, and this study does not train it.",
    "pysindy": "Finds an equation by the PySINDy package's sparse regression, and solves it.",
    "icnpde": "IC-NPDE: a transformer, the hypernetwork, reads the frames shown and emits θ, the "
    "weights of a small neural solver.",
    "icnpde_fit": "An IC-NPDE that solves for its linear weights from the frames shown, and blends "
    "its forecast with that of terms.",
    "icnpde_fit_shipped": "icnpde_fit, an IC-NPDE that solves for its linear weights from the "
    "frames shown, with the weights that come with the package. This study does not train it.",
    "avit": "AViT: an axial vision transformer that predicts the next frame. It is the IC-NPDE "
    "paper's main rival.",
    "unet": "A U-Net that predicts the next frame.",
    "fno": "A Fourier neural operator that predicts the next frame.",
    "diffusion": "A denoising diffusion model that samples the next frame.",
    "llm": "A language model that is shown the frames as text, and writes the next.",
}
# These appear only in the language-model study.
YARDSTICKS = {
    "FTCS": "Forward in time, centred in space: an explicit scheme that knows the equation.",
    "BTCS": "Backward in time, centred in space: an implicit scheme that knows the equation.",
    "IMEX": "Implicit diffusion and explicit reaction: a scheme that knows the equation.",
    "leapfrog": "An explicit scheme for waves, which knows the equation.",
    "Crank-Nicolson": "An implicit scheme for waves, which knows the equation.",
    "last_value": "Repeats the last number of the text.",
    "AR1": "Predicts each value from itself a frame earlier, with one slope and intercept for all.",
    "floor": "The error that quantisation alone causes.",
    "reference": "The true solution, on the coarse grid.",
}
# What the shipped studies mean by these names.
EXPERIMENTS = {
    "joint": "The main comparison.",
    "single": "The main comparison, without what other data sets can teach.",
    "finetune": "How well does a model take to physics that it has not seen?",
    "substeps": "How many integration steps does IC-NPDE need for a frame?",
    "size": "Does IC-NPDE gain from a larger hypernetwork, or a larger operator?",
    "optimizer": "Does the optimiser matter?",
    "joint_vs_single": "Does it help to train on several data sets at once?",
    "learning_curves": "How many samples does each model need?",
    "translation": "Does the error grow when the frames are shifted in space?",
    "embedding": "Can a physical parameter be read from IC-NPDE's θ?",
    "llm_tasks": "Trains IC-NPDE on the language-model study's equations, to compete there.",
    "control": "How well does IC-NPDE do without its hypernetwork?",
    "fitted": "icnpde_fit against its rivals.",
    "ablation": "icnpde_fit without each of its parts in turn.",
    "unseen": "icnpde_fit on equations that it was not trained on.",
    "shipped": "Trains the weights of icnpde_fit that come with the package.",
    "paper_resolution": "The untrained methods on the IC-NPDE paper's data sets and grids.",
    "apebench": "The untrained methods on the scenarios of APEBench.",
}
SETTINGS = {
    "emit": "When IC-NPDE emits θ: anew at each_step of a rollout, or once at its start.",
    "start": "Whether training starts from pretrained weights, or from scratch.",
    "trained_in": "The experiment whose trained model is used.",
    "shift": "The cells by which the frames are moved along their periodic axes.",
    "substeps": "The integration steps in a frame. With 0, the operator is applied once.",
    "hypernetwork": "The size of the network that emits θ: its blocks, heads and width.",
    "operator": "The width of the neural solver whose weights θ holds.",
    "optimizer": "The optimiser that trains the model.",
    "tries_terms": "Whether icnpde_fit blends its forecast with that of terms.",
    "gates": "The learned fluxes that icnpde_fit has for each signal.",
    "unroll": "The frames that the model predicts for each sample in training.",
    "conserves": "Whether icnpde_fit keeps the totals that the frames shown keep.",
}


def method_lines(results: Results) -> dict[str, str]:
    """Of those that the page shows, with a user's own first."""
    shown = {*results.shown(results.entries)["model"], *results.shown(results.llm)["model"]}
    names = dict.fromkeys([*results.own_models, *results.methods, *YARDSTICKS])
    return {name: _method_line(results, name) for name in names if name in shown}


def experiment_line(name: str, experiment: Json, *, trains: bool) -> str:
    sentences = [EXPERIMENTS.get(name, "")]
    if source := experiment["trained_in"]:
        sentences.append(f"It uses the models of {source}, and trains none.")
    elif not trains:
        sentences.append("No method is trained.")
    elif not any("trained_in" in each for each in experiment["vary"]):
        count = len(experiment["datasets"])
        together = f"all {count} data sets at once" if experiment["jointly"] else "each set alone"
        sentences.append(f"Models train on {together if count > 1 else experiment['datasets'][0]}.")
    if source := experiment["pretrained_in"]:
        sentences.append(f"Those of {source} start from the weights that they have there.")
    return " ".join(filter(None, sentences))


def setting_lines(variants: Iterable[str]) -> dict[str, str]:
    keys = dict.fromkeys(key for variant in variants for key in settings_of(variant))
    return {key: SETTINGS.get(key, "A setting that this study varies.") for key in keys}


def _method_line(results: Results, name: str) -> str:
    method = results.study.get("aliases", {}).get(name, name)
    if name in results.own_models:
        return "Your own model."
    if name in results.language_models:
        return METHODS["llm"]
    line = (METHODS | YARDSTICKS).get(method, "")
    if name in results.fixed_theta:
        return "A control: IC-NPDE with no hypernetwork, so that one θ serves every trajectory."
    if name in results.study.get("as_published", ()):
        return f"{line} This one has the published architecture."
    if method in ("icnpde", "avit"):
        return f"{line} This one departs from the published architecture."
    return line if method == name else f"{line} This one has other settings than {method}."
