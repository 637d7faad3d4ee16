"""Charts in character cells. Each takes the room there is and gives lines of text.

They use only glyphs of code page 437, and no meaning rests on colour alone.
"""
