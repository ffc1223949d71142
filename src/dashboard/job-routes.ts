// The routes about jobs, and who may see what of them.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Viewer } from './access.js';
import type { History } from './history.js';
import { HttpError } from './http-error.js';
import type { JobList, JobPage } from './job-api.js';
import type { JobIndex } from './job-index.js';
import { parseJobQuery, selectJobs } from './job-list.js';
import { JobPages } from './job-page.js';
import type { DashboardOptions } from './options.js';

interface JobRouteOptions extends DashboardOptions {
  index: JobIndex;
  history: History;
  viewerOf: (request: FastifyRequest) => Promise<Viewer>;
}

export function registerJobRoutes(app: FastifyInstance, options: JobRouteOptions): void {
  const { index, viewerOf } = options;
  const jobPages = new JobPages(options);

  app.get<{ Querystring: Record<string, unknown> }>('/api/jobs', async (request): Promise<JobList> => {
    const viewer = await viewerOf(request);
    const query = parseJobQuery(request.query);
    if (!index.listed) throw new HttpError(503, 'This instance has not listed the cluster’s TFJobs yet.');
    return selectJobs(index.newestFirst(), await viewer.listable(index.namespaces()), query);
  });

  app.get<{ Params: { namespace: string; name: string } }>(
    '/api/jobs/:namespace/:name',
    async (request): Promise<JobPage> => {
      const { namespace, name } = request.params;
      if (!(await (await viewerOf(request)).mayRead(namespace, name))) {
        throw new HttpError(403, `You may not read TFJobs in the namespace ${namespace}.`);
      }
      return jobPages.read(namespace, name);
    },
  );
}
