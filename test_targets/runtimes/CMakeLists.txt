add_executable(generated generated.c)
