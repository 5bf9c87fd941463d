// The options of the target `clvk`. Only data, since the runtime links it too.

#ifndef QUERN_PLUGINS_CLVK_OPTIONS_H_
#define QUERN_PLUGINS_CLVK_OPTIONS_H_

#include <array>

#include "base/option.h"
#include "plugins/opencl/options.h"

namespace quern::clvk {

inline constexpr std::array kOwnOptions = {
    Option(Elsewhere::kIgnored, "clvk_library", QUERN_OPTION_PATH, "",
           "CLVK's library; by default $QUERN_CLVK_LIBRARY, or what the ICD loader lists"),
};

inline constexpr std::array kOptions = JoinOptions(opencl::kOptions, kOwnOptions);
using Options = OptionReader<kOptions>;

}  // namespace quern::clvk

#endif  // QUERN_PLUGINS_CLVK_OPTIONS_H_
