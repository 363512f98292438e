FROM debian:bookworm-slim
# The engine opens its folders to its group alone, so it shares the daemon's.
RUN apt-get update \
 && apt-get install -y --no-install-recommends openarena-server \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o 10002 -g 10001 -m 750 /game
COPY arena.cfg /usr/lib/openarena-server/baseoa/arena.cfg
ENV HOME=/game
USER 10002:10001
EXPOSE 27960/udp
# On the command line these hold before a socket is opened, so the server is never announced.
ENTRYPOINT ["/usr/games/openarena-server", "+set", "dedicated", "1", "+set", "net_enabled", "1", \
  "+set", "sv_master1", "\"\"", "+set", "sv_master2", "\"\"", "+set", "sv_master3", "\"\"", \
  "+set", "sv_master4", "\"\"", "+set", "sv_master5", "\"\"", "+set", "fs_homepath", "/game"]
CMD ["+exec", "arena.cfg"]
