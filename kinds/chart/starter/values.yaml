greeting: Hello
size: 1
