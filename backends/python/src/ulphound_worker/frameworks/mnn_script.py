"""The functions that a script for MNN may call. Each script defines only those that it uses."""

import re

from ..script import Script

# Each comes after those that it calls.
HELPERS = {
    "tensor": """
def tensor(array):
    dtype = {'float32': F.float, 'uint8': F.uint8}.get(array.dtype.name, F.int)
    return F.const(array.astype('int32') if dtype == F.int else array, array.shape, F.NCHW, dtype)
""",
    "fed": """
def fed(array):
    var = tensor(array)
    var.fix_as_placeholder()
    return var
""",
    "trainable": """
def trainable(array):
    var = tensor(array)
    var.fix_as_trainable()
    return var
""",
    "shape_of": """
def shape_of(extents):
    return extents if F is MNN.expr else tensor(np.array(extents))
""",
    "read": """
def read(var):
    var = F.convert(var, F.NCHW) if var.data_format == F.NC4HW4 else var
    return var.read().copy()
""",
    "grad": """
lost = []
def grad(y, x):
    _, found = MNN.optim.Grad().grad([y], [tensor(np.ones(y.shape, 'float32'))], [x])
    if found:
        return found[0]
    lost.append(tensor(np.zeros(x.shape, 'float32')))
    return lost[-1]
def is_lost(var):
    return any(var is each for each in lost)
""",
    "evaluated": """
def evaluated(var):
    var.read()
    return var
""",
    "assign": """
def assign(parameter, var):
    array = read(var)
    parameter.copy_from(trainable(array))
    return tensor(array)
""",
    "convert": """
def convert(model, load, *flags):
    # MNN.tools, which wraps this extension, runs pip and sends a usage log.
    import _tools, os, pathlib, tempfile
    start = os.getcwd()
    with tempfile.TemporaryDirectory(prefix='ulphound-mnn-') as folder:
        # The converter keeps a file of a fixed name in the current folder.
        os.chdir(folder)
        try:
            pathlib.Path('m.onnx').write_bytes(model)
            _tools.mnnconvert(['mnnconvert', '-f', 'ONNX', '--modelFile', 'm.onnx', '--MNNModel', 'm.mnn', *flags])
            if not os.path.exists('m.mnn'):
                raise NotImplementedError("MNN's converter refuses the model")
            made = open('m.mnn', 'rb')
        finally:
            os.chdir(start)
    # The folder is gone before the model is loaded, so a crash there leaves nothing behind.
    with made:
        return load(f'/proc/self/fd/{made.fileno()}')
""",
    "parameter_like": """
def parameter_like(module, array):
    found = [each for each in module.parameters if np.array_equal(read(each), array)]
    if len(found) != 1:
        raise NotImplementedError('the converter has folded a parameter, or two are alike')
    return found[0]
""",
}


def _called_in(source: str) -> set[str]:
    return set(re.findall(r"(?<![.\w])(\w+)\(", source))


def define_helpers(script: Script, at: int) -> None:
    """Inserts, before line number `at`, the helpers that the script calls."""
    called = _called_in(script.text())
    needed = Script(script.stands_alone)
    for name, source in reversed(HELPERS.items()):
        if name in called:
            called |= _called_in(source)
            needed.add(source.strip())
    script.lines[at:at] = needed.lines[:0:-1]
