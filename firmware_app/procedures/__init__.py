"""The tests as pure logic: each proposes a step and is told the answer."""
