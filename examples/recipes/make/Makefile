OUT ?= transpose
CFLAGS ?= -O2

$(OUT): ../../transpose.c
	$(CC) $(CPPFLAGS) $(CFLAGS) $< -o $@
