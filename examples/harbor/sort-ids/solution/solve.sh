#!/bin/bash
sort -nu ids.txt > sorted.txt
