#include "program/timeline/packages.h"

#include "model/program.h"

#include <string.h>

static const char launchers[] =
    "@(pytest|_pytest|pluggy|xdist|nose2|coverage|hypothesis|click|typer|fire|absl|hydra|jsonargparse|"
    "tyro|ipykernel*|IPython|traitlets|tornado|papermill|uvicorn|uvloop|gunicorn|starlette|fastapi|"
    "anyio|flask|werkzeug|django|celery|ray|dask|distributed|joblib|submitit|optuna|streamlit|gradio|"
    "debugpy|pkg_resources|setuptools|tqdm|typing_extensions|decorator|wrapt|__editable__*)";
static const char frameworks[] =
    "@(torch|torchvision|torchaudio|torchmetrics|torch_geometric|transformers|accelerate|diffusers|"
    "peft|trl|timm|sentence_transformers|lightning*|pytorch_lightning|deepspeed|ultralytics|fastai|"
    "keras|tensorflow|jax|jaxlib|flax|optax|equinox)";
static const char libraries[] =
    "@(numpy|scipy|pandas|polars|pyarrow|sklearn|skimage|PIL|cv2|imageio|av|librosa|soundfile|"
    "albumentations|matplotlib|h5py|zarr|datasets|tokenizers|safetensors|huggingface_hub|einops|"
    "triton|bitsandbytes|flash_attn|xformers|cupy*|numba*|cuda|pycuda|pyopencl|pytools|cudf|cuml|"
    "xgboost|lightgbm|faiss|onnx*|tensorrt*|orbax|mpi4py|wandb|mlflow|tensorboard*|requests|httpx|"
    "urllib3|zmq|redis|boto*|fsspec|yaml|pydantic*|rich|pycocotools|cffi)";

bw_package bw_package_of(bw_arena *arena, const char *file) {
    const char *inside = bw_short_path(file);
    if (!bw_is_installed_python(file))
        return (bw_package){BW_SCRIPT, NULL};
    if (inside == file)
        return (bw_package){BW_STANDARD, NULL};
    const char *name = bw_format(arena, "%.*s", (int)strcspn(inside, "/."), inside);
    if (bw_matches(launchers, name))
        return (bw_package){BW_LAUNCHER, name};
    if (bw_matches(frameworks, name))
        return (bw_package){BW_FRAMEWORK, name};
    return (bw_package){bw_matches(libraries, name) ? BW_LIBRARY : BW_UNKNOWN_PACKAGE, name};
}

bool bw_is_wrapper(const char *file, const char *function) {
    return bw_matches(
               "@(<*>|*wrap*|*decorat*|?(_)inner|*_inner|?(_)@(fn|func|f|call|run|apply)|"
               "*call_impl|_call_*|call_fn|new_forward|handle_torch_function|closure*|__@(call|enter|exit|getattr|torch_function)__)",
               function) ||
           bw_matches("@(<*>|*/@(contextlib|functools|_contextlib).py)", file);
}

bool bw_is_step(const char *function) {
    return bw_matches("@(forward|backward|step|generate|@(training|validation|prediction)_step)",
                      function);
}
