#include "analyzer/app/dispatch.h"

int main(int argc, char** argv) { return mprofiler::analyzer::run_manalyze({argv + 1, argv + argc}); }
