#!/bin/sh
# Stands in for the guard and for an ACP agent. After the guard's two arguments, each is a step:
# `<` reads one message and adds it to the file `received`, and anything else is printed.
shift 2
for step; do
    if [ "$step" = "<" ]; then
        IFS= read -r line && printf '%s\n' "$line" >>received
    else
        printf '%s\n' "$step"
    fi
done
