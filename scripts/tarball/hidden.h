#pragma once

// The launcher puts this before the loader's variables, which are meant for the program that is recorded.
#define HIDING_PREFIX "MPROFILER_HIDDEN_"
