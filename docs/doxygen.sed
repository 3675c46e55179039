1s|^/\*|/** @file\n *|
s|^( *)/\* |\1/** |
s|([,;] +)/\* |\1/**< |
/Rules for every call/,/\*\//{
    s|Rules for every call|&\n * @verbatim|
    s|^ \*/| @endverbatim */|
    s|^ \*   ||
}
