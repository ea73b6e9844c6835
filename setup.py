"""Builds the Cython modules, and the kernels once per instruction set."""

import os
import platform
import sysconfig
import tempfile
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

N_JOBS = min(os.cpu_count() or 1, 8)
INTERFACES = ["src_c/kernels.h", "src_c/random.h", "fastrbm/_native/team.h"]
# Contraction is off so that only the multiply-adds we write are fused. -ffast-math
# is left out because it would turn on flush-to-zero for the whole process.
GNU_FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
GNU_FLAGS += ["-fno-wrapv", "-Wno-unused-function"]
AVX2 = ["-mavx2", "-mfma"]
X86_VARIANTS = {
    "avx2": AVX2,
    "avx512": [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"],
}


class BuildExtensions(build_ext):
    def openmp_flags(self) -> list[str]:
        if os.environ.get("FASTRBM_OPENMP") == "0":
            return []
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text("#include <omp.h>\nint main(void) { return omp_get_thread_num(); }\n")
            flags = ["-fopenmp"]
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=flags)
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=flags)
            except (CompileError, LinkError):
                self.warn("This compiler has no OpenMP: fastrbm will use one thread.")
                return []
        return flags

    def build_extensions(self) -> None:
        gnu = self.compiler.compiler_type != "msvc"
        flags = GNU_FLAGS if gnu else ["/O2", "/std:c11"]
        openmp = self.openmp_flags() if gnu else []
        x86 = gnu and platform.machine() == "x86_64" and "x86_64" in sysconfig.get_platform()
        variants: dict[str, list[str]] = {"baseline": [], **(X86_VARIANTS if x86 else {})}

        for extension in self.extensions:
            extension.extra_compile_args = flags + openmp
            extension.extra_link_args = openmp
            if extension.name.endswith(".kernels"):
                extension.sources.append("src_c/dispatch.c")
                extension.depends += [path.as_posix() for path in Path("src_c").iterdir()]
                if x86:
                    extension.define_macros.append(("FASTRBM_X86_VARIANTS", None))
                for name, targets in variants.items():
                    extension.extra_objects += self.compiler.compile(
                        ["src_c/kernels.c"],
                        os.path.join(self.build_temp, name),
                        macros=[("VARIANT", name)],
                        extra_postargs=flags + targets,
                    )
        self.parallel = self.parallel or N_JOBS
        super().build_extensions()


def extensions() -> list[Extension]:
    modules = [
        Extension(
            ".".join(path.with_suffix("").parts),
            [path.as_posix()],
            include_dirs=["src_c", "fastrbm/_native", numpy.get_include()],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_23_API_VERSION")],
            depends=list(INTERFACES),
        )
        for path in sorted(Path("fastrbm").rglob("*.pyx"))
    ]
    return cythonize(
        modules,
        build_dir="build/cython",
        nthreads=N_JOBS,
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,
        },
    )


if __name__ == "__main__":
    setup(ext_modules=extensions(), cmdclass={"build_ext": BuildExtensions})
