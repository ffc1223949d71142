# Install scripts are off: no dependency needs one, and this package's own would build before the sources are copied.
FROM docker.io/library/node:24-slim AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build

FROM docker.io/library/node:24-slim AS dependencies
WORKDIR /dependencies
COPY package.json package-lock.json ./
# Optional ones too: the TypeScript compiler is an optional peer of one of Bull Board's dependencies.
RUN npm ci --omit=dev --omit=optional --ignore-scripts --no-audit --no-fund

# The files belong to root and the operator writes none, so it runs as any user on a read-only root.
FROM docker.io/library/node:24-slim
WORKDIR /app
ENV NODE_ENV=production
COPY package.json LICENSE ./
COPY --from=dependencies /dependencies/node_modules node_modules
COPY --from=build /build/dist dist
# A number, so that Kubernetes can check runAsNonRoot.
USER 1000:1000
EXPOSE 8080 8081
# With no memory limit, V8 would give short-lived objects 100 MiB more, and be no faster for it.
ENTRYPOINT ["node", "--max-semi-space-size=8", "/app/dist/src/cli/main.js"]
CMD ["run"]
