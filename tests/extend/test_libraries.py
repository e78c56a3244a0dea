import stat
from pathlib import Path

import pytest
from helpers import assert_close, normal

import zoospore as ms
from zoospore import ops

ROW_SUMS = """
#include <stdint.h>
#include <string.h>
int RowSums(int count, void **buffers, int *ranks, int64_t **shapes, const char **dtypes, void *s, void *e) {
  if (count != 2 || ranks[0] != 2 || strcmp(dtypes[0], "float32")) return 7;
  const float *x = buffers[0];
  float *y = buffers[1];
  for (int64_t i = 0; i < shapes[0][0] * shapes[0][1]; i++) y[i / shapes[0][1]] += x[i];
  return 0;
}
int Other(void) { return 0; }
int OtherInit(void) { return 0; }
"""
MODULE = """
#include <pybind11/pybind11.h>
PYBIND11_MODULE(MS_EXTENSION_NAME, m) { m.def("scaled", [](int x) { return FACTOR * x; }); }
"""


def test_a_c_function(mode):
    # The name would be two commands to a shell.
    Path("sums; touch hacked.c").write_text(ROW_SUMS)

    def operator(name):
        return ops.Custom(f"sums; touch hacked.c:{name}", lambda shape: shape[:1], lambda dtype: dtype, "aot")

    sums, x = operator("RowSums"), normal(3, 2)
    run = mode(lambda x: sums(x.T) + 1)
    assert_close(run(x), x.sum(0) + 1)
    with pytest.raises(RuntimeError, match="returned 7"):
        run(x.double())
    with pytest.raises(RuntimeError, match="no function 'Absent'"):
        operator("Absent")(x)
    with pytest.raises(NotImplementedError, match="AotExtra"):
        operator("Other")(x)
    assert not Path("hacked.c").exists()


def test_a_missing_library():
    with pytest.raises(ValueError, match="no file"):
        ops.Custom("absent.so:F", [1], ms.float32, "aot")


def test_a_build_is_private_and_follows_the_content():
    Path("answer.cc").write_text('#include "answer.h"\nint answer() { return ANSWER; }')
    Path("answer.h").write_text("#define ANSWER 1")
    builder = ops.CustomOpBuilder("answer", "answer.cc", build_dir="build")
    library = Path(builder.build())
    made = library.stat().st_mtime_ns
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in library.parents[:2]] == [0o700] * 2
    assert Path(builder.build()).stat().st_mtime_ns == made
    library.parent.chmod(0o777)
    with pytest.raises(PermissionError, match="Another user"):
        builder.build()
    Path("answer.h").write_text("#define ANSWER 2")
    assert Path(builder.build()) != library


def test_failed_builds():
    Path("own.cc").write_text('#include "ms_extension/api.h"')
    with pytest.raises(NotImplementedError, match=r"ms_extension/api\.h, one of MindSpore's own"):
        ops.CustomOpBuilder("own", "own.cc").build()
    Path("wrong.cc").write_text("int f() { return nothing; }")
    with pytest.raises(RuntimeError, match="nothing"):
        ops.CustomOpBuilder("wrong", "wrong.cc").build()


@pytest.mark.slow
def test_a_pybind_module_loads():
    Path("scaled.cpp").write_text(MODULE)
    module = ops.CustomOpBuilder("scaled", ["scaled.cpp"], "CPU", cflags="-O0 -DFACTOR=3").load()
    assert module.scaled(5) == 15
