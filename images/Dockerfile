# The base image. Only the origin of its Debian varies: a registry, or a bootstrap from Debian's packages.
ARG DEBIAN=debian:trixie-slim
FROM ${DEBIAN}

# A bootstrapped Debian comes with no PATH.
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/lib/postgresql/17/bin LANG=C.UTF-8

# Few files matter more than few bytes: on some storage drivers every bake's commit walks them all.
# A locale in the archive costs each program one file to open, and one outside it a dozen.
# The bytecode is checked by no timestamp, so it stays valid wherever the files are copied.
RUN set -eu; export DEBIAN_FRONTEND=noninteractive; \
    unread="/usr/share/doc /usr/share/man /usr/share/info /usr/share/locale /usr/share/lintian \
        /usr/share/bash-completion /usr/share/zsh /usr/share/bug /usr/share/gitweb \
        /usr/lib/postgresql/17/lib/bitcode"; \
    { echo force-unsafe-io; \
      for folder in $unread; do echo "path-exclude $folder/*"; done; \
      echo 'path-include /usr/share/doc/*/copyright'; } > /etc/dpkg/dpkg.cfg.d/cleanstage; \
    printf 'APT::Install-Recommends "false";\nAcquire::Languages "none";\nAcquire::Retries "3";\n' \
        > /etc/apt/apt.conf.d/90cleanstage; \
    printf '#!/bin/sh\nexit 101\n' > /usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d; \
    mkdir -p /etc/postgresql-common; \
    echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.conf; \
    mkdir -p /usr/share/man/man1 /usr/share/man/man7; \
    apt-get update; \
    apt-get install -y -o Dpkg::Options::=--force-confold \
        ca-certificates curl git libfaketime patchelf postgresql-17 postgresql-17-pgvector \
        procps python3 python-is-python3 sqlite3 tzdata-legacy; \
    localedef -i en_US -f UTF-8 en_US.UTF-8; \
    localedef --add-to-archive /usr/lib/locale/C.utf8; \
    python3 -m compileall -q -f --invalidation-mode unchecked-hash /usr/lib/python3.13; \
    (cd /usr/share/doc && tar -czf /usr/share/copyrights.tar.gz */copyright); \
    for folder in $unread /usr/share/i18n /usr/share/postgresql/17/man; do \
        [ ! -d "$folder" ] || find "$folder" -mindepth 1 ! -path '/usr/share/man/man[17]' -delete; \
    done; \
    find /etc/alternatives -xtype l -delete; \
    rm -rf /usr/lib/*/perl-base/unicore /var/lib/dpkg/info/*.symbols; \
    find /etc/ssl/certs -type l -delete; \
    rm -rf /var/lib/apt/lists/* /var/cache/apt/* /var/cache/debconf/*-old /var/lib/dpkg/info/*.md5sums \
        /var/log/apt/* /var/log/*.log /etc/ssl/private/*

CMD ["bash"]
