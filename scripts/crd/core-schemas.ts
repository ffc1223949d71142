// Turns the API server's own OpenAPI definitions into the structural schemas that a CRD takes.
// A template must reach its pod whole, so nothing here prunes a field, limits it to today's values, or fills it in.
import type { OpenApiDocument, Schema } from './schema.js';

const META = 'io.k8s.apimachinery.pkg.apis.meta.v1';

const intOrString: Schema = { anyOf: [{ type: 'integer' }, { type: 'string' }], 'x-kubernetes-int-or-string': true };

const DECIMAL = String.raw`(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))`;

/** One quantity that Go cannot parse would break the whole list of jobs for every typed client, such as Kueue. */
export const quantity: Schema = {
  ...intOrString,
  pattern: String.raw`^(\+|-)?${DECIMAL}(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?${DECIMAL}))?$`,
};

const stringMap: Schema = { type: 'object', nullable: true, additionalProperties: { type: 'string' } };

export const templateMetadata: Schema = {
  type: 'object',
  nullable: true,
  'x-kubernetes-preserve-unknown-fields': true,
  properties: {
    annotations: stringMap,
    // Go tools print `creationTimestamp: null` in every template.
    creationTimestamp: { type: 'string', format: 'date-time', nullable: true },
    finalizers: { type: 'array', nullable: true, items: { type: 'string' } },
    labels: stringMap,
    name: { type: 'string' },
    namespace: { type: 'string' },
  },
};

const SUBSTITUTES: Record<string, Schema> = {
  'io.k8s.apimachinery.pkg.api.resource.Quantity': quantity,
  'io.k8s.apimachinery.pkg.util.intstr.IntOrString': intOrString,
  [`${META}.ObjectMeta`]: templateMetadata,
};

/** Every definition that a CRD takes from the API server. */
export async function readOpenApi(api: {
  request<T>(method: 'GET', path: string): Promise<T>;
}): Promise<OpenApiDocument> {
  const core = await api.request<OpenApiDocument>('GET', '/openapi/v3/api/v1');
  const autoscaling = await api.request<OpenApiDocument>('GET', '/openapi/v3/apis/autoscaling/v2');
  return { components: { schemas: { ...autoscaling.components.schemas, ...core.components.schemas } } };
}

export function metricSchema(openApi: OpenApiDocument): Schema {
  return definition(openApi, 'io.k8s.api.autoscaling.v2.MetricSpec');
}

export function podSpecSchema(openApi: OpenApiDocument): Schema {
  return definition(openApi, 'io.k8s.api.core.v1.PodSpec');
}

export function labelSelectorSchema(openApi: OpenApiDocument): Schema {
  return definition(openApi, `${META}.LabelSelector`);
}

function definition(openApi: OpenApiDocument, name: string): Schema {
  const substitute = SUBSTITUTES[name];
  if (substitute) return structuredClone(substitute);
  const source = openApi.components.schemas[name];
  if (!source) throw new Error(`the API server's OpenAPI document has no definition of ${name}`);
  return structural(openApi, source);
}

function structural(openApi: OpenApiDocument, source: Schema): Schema {
  const reference = source.$ref ?? source.allOf?.[0]?.$ref;
  if (reference) return definition(openApi, reference.replace('#/components/schemas/', ''));

  const schema: Schema = {
    type: source.type,
    format: source.format,
    required: source.required,
    'x-kubernetes-list-type': source['x-kubernetes-list-type'],
    'x-kubernetes-list-map-keys': source['x-kubernetes-list-map-keys'],
    'x-kubernetes-map-type': source['x-kubernetes-map-type'],
  };
  if (source.additionalProperties) schema.additionalProperties = structural(openApi, source.additionalProperties);
  if (source.items) {
    schema.items = structural(openApi, source.items);
    defaultOptionalKeys(schema.items, source['x-kubernetes-list-map-keys'] ?? []);
  }
  if (source.properties) {
    // The cluster may know pod fields that the server which this schema came from did not.
    schema['x-kubernetes-preserve-unknown-fields'] = true;
    schema.properties = Object.fromEntries(
      Object.entries(source.properties).map(([name, property]) => [name, structural(openApi, property)]),
    );
    for (const [name, property] of Object.entries(schema.properties)) {
      // A bare `args:` is null. Other writes drop a null before validating; server-side apply refuses it unless it is allowed.
      const isCollection = property.type === 'array' || property.type === 'object';
      if (isCollection && !source.required?.includes(name)) property.nullable = true;
    }
  }
  return schema;
}

/** A CRD's list keys must be required or defaulted. These defaults are the ones a pod would get. */
function defaultOptionalKeys(item: Schema, keys: string[]): void {
  for (const key of keys) {
    const property = item.properties?.[key];
    if (property && !item.required?.includes(key)) property.default = key === 'protocol' ? 'TCP' : '';
  }
}
