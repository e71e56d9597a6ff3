/* The compiler calls its support functions by Arm's names on Arm, and by libgcc's elsewhere. */
#ifndef MPK_SUPPORT_NAMES_H
#define MPK_SUPPORT_NAMES_H

#ifdef __ARM_EABI__
#define NAMED(arm, others) arm
#else
#define NAMED(arm, others) others
#endif

#endif
