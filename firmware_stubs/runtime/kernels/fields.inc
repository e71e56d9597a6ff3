/* For assembly that loads several fields of a C struct with one instruction. These macros emit no code.

   Each folder's offsets.h gives the offsets of the fields that its assembly reads, and its offsets.c asserts that they
   are right. */

/* Stops the build unless these offsets are those of consecutive words. */
.macro consecutive_fields first, rest:vararg
    .set .Lexpected, \first
    .irp offset, \rest
    .set .Lexpected, .Lexpected + 4
    .if \offset - .Lexpected
    .error "The fields of a struct are not in the order in which this code loads them."
    .endif
    .endr
.endm

/* The same, where the first must be the struct's first word. */
.macro fields_from_start offsets:vararg
    consecutive_fields -4, \offsets
.endm
