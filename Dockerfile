ARG NODE_VERSION=22

# This image has the compiler that better-sqlite3 needs where it finds no prebuilt binary.
FROM node:${NODE_VERSION}-bookworm AS build
WORKDIR /opt/procura
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:${NODE_VERSION}-bookworm-slim
COPY --from=build /opt/procura/node_modules /opt/procura/node_modules
COPY --from=build /opt/procura/dist /opt/procura/dist
COPY --from=build /opt/procura/profiles /opt/procura/profiles
COPY --from=build /opt/procura/package.json /opt/procura/LICENSE /opt/procura/scripts/health.js /opt/procura/
RUN ln -s /opt/procura/dist/cli/main.js /usr/local/bin/procura \
  && install -d -o 1000 -g 1000 -m 700 /srv/procura/.procura /var/lib/procura

# The witness must outlast a restore of the state, so it has a volume of its own.
ENV NODE_ENV=production XDG_STATE_HOME=/var/lib/procura
VOLUME ["/srv/procura/.procura", "/var/lib/procura"]
WORKDIR /srv/procura
USER 1000:1000
EXPOSE 7411
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s CMD ["node", "/opt/procura/health.js", "7411"]
ENTRYPOINT ["procura"]
CMD ["serve", "--host", "0.0.0.0", "--port", "7411"]
