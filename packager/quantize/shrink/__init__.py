"""Gives an integer graph's weights fewer bits, so that exact packing can store them in less flash.

The result is an ordinary int8 graph whose weights happen to be small, and whose activations keep their scales. So a
model that mcupack has just quantized and an int8 file from elsewhere are shrunk alike.

1. `filters` fits one operator's weights to a number of bits.
2. `losses` measures what each operator's bits are worth to the results.
3. `ladder` puts the bits in the order in which they are best given up.
4. `shrinker` makes the graph for any choice of bits, and measures it on samples that it has set aside.

How far to go down the ladder depends on the board, and is for `packager.fit.shrinking` to find.
"""
