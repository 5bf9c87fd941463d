"""Embeds OpenCL C files in a library."""

def embedded_sources(name, srcs):
    """Writes NAME.cc, which defines EmbeddedSources() of sources.h.

    Args:
      name: the target, and the stem of its file.
      srcs: the .cl files. They are known by their base names.
    """
    native.genrule(
        name = name,
        srcs = srcs,
        outs = [name + ".cc"],
        cmd = """{
            echo '#include "plugins/opencl/kernels/sources.h"'
            echo 'std::span<const quern::opencl::SourceFile> quern::opencl::EmbeddedSources() {'
            echo 'static constexpr SourceFile kFiles[] = {'
            for file in $(SRCS); do
                printf '{"%s", R"opencl(' "$${file##*/}"
                cat "$$file"
                echo ')opencl"},'
            done
            echo '}; return kFiles; }'
        } >$@""",
    )
