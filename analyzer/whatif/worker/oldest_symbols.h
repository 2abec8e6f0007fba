// The worker runs on whichever glibc the user names, from 2.28 on. glibc gave these functions new versions when it
// moved them into libc, and still has the first ones.
#pragma once

#if defined(__x86_64__)
#define MPROFILER_FIRST_GLIBC "GLIBC_2.2.5"
#else
#define MPROFILER_FIRST_GLIBC "GLIBC_2.17"
#endif

asm(".irp name, dladdr, dlsym, pthread_attr_setstack, pthread_create, pthread_join\n"
    ".symver \\name, \\name@" MPROFILER_FIRST_GLIBC "\n.endr");
