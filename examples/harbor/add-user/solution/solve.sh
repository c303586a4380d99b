#!/bin/bash
useradd --system deploy && chown deploy /srv/releases
