"""LLVM's text, compiled for this processor into a function that Python calls as it does a built-in one."""

import ctypes
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding as llvm

# The functions of Python's stable C interface that a kernel may call.
PYTHON_FUNCTIONS = {
    "PyFloat_AsDouble": "declare double @PyFloat_AsDouble(ptr)",
    "PyBool_FromLong": "declare ptr @PyBool_FromLong(i64)",
    "PyEval_SaveThread": "declare ptr @PyEval_SaveThread()",
    "PyEval_RestoreThread": "declare void @PyEval_RestoreThread(ptr)",
}
# The first lines of a function that probes its stack. Otherwise LLVM may set a large frame up late, and on x86-64 the
# probing loop then overwrites a register that is in use.
FRAME_FIRST = "%pinned = alloca i8\nstore volatile i8 0, ptr %pinned"
_METH_FASTCALL = 0x80
# NumPy's C interface keeps an array's address right after the header of every Python object.
_ADDRESS_OFFSET = object.__basicsize__
_ONE_AT_A_TIME = threading.Lock()


class _Method(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


@cache
def _processor() -> dict[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name in PYTHON_FUNCTIONS:
        llvm.add_symbol(name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
    return {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}


def widest_lanes() -> int:
    """The numbers that one instruction works on, or two where that is few."""
    return 8 if "+avx512f" in _processor()["features"] else 4


def machine_code(text: str) -> Any:
    """Its `get_function_address(name)` is valid for as long as it lives."""
    with _ONE_AT_A_TIME:
        processor = _processor()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**processor, opt=1, jit=True)
        module = llvm.parse_assembly(text)
        module.verify()
        engine = llvm.create_mcjit_compiler(module, machine)
        engine.finalize_object()
    return engine


def built_in(text: str) -> Callable[..., Any]:
    """The text's function `@run(self, arguments, count)`. A call through ctypes would take as long as a whole step."""
    engine = machine_code("\n".join([*PYTHON_FUNCTIONS.values(), text]))
    method = _Method(b"kernel", engine.get_function_address("run"), _METH_FASTCALL, None)
    kinds = (ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    new_function = ctypes.PYFUNCTYPE(*kinds)(("PyCFunction_NewEx", ctypes.pythonapi))
    # As the function's `self`, the code lives as long as it does.
    return new_function(ctypes.addressof(method), (engine, method), None)


def object_argument(name: str, at: int) -> list[str]:
    """The lines of `@run` that make `NAME.py` the Python object at this place among the arguments."""
    return [f"{name}.slot = getelementptr ptr, ptr %given, i64 {at}", f"{name}.py = load ptr, ptr {name}.slot"]


def array_argument(name: str, at: int) -> list[str]:
    """Those that make `NAME` the address of that array's numbers."""
    field = f"{name}.field = getelementptr i8, ptr {name}.py, i64 {_ADDRESS_OFFSET}"
    return [*object_argument(name, at), field, f"{name} = load ptr, ptr {name}.field"]
