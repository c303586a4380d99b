#!/bin/bash
sed -i s/true/false/ settings.ini
