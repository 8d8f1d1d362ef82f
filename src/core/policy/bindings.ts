import { type CelInput, celList, celMap } from '@bufbuild/cel';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { fitsDouble, isList, isObject, isOversizeNumber, type Json, type JsonObject } from '../../util/json.ts';
import { majorUnits } from '../../util/money.ts';
import { argumentIn, type View } from '../grants/covers.ts';
import type { Resource } from '../grants/resource.ts';
import type { Item } from '../request/request.ts';
import type { Effect } from '../request/resolver.ts';
import { charge, chargeRead, chargeText, STEPS_PER_ITEM } from './cel/meter.ts';
import type { Fields } from './cel/shortcut.ts';
import type { Bindings } from './condition.ts';
import type { Circumstances, RuntimeDecisionInput } from './contract.ts';
import { HISTORY } from './lookback.ts';

/**
 * JSON as CEL should see it. Handed a plain object, the library would take one with a `$typeName`
 * key for a protobuf message, so an argument could choose how it is read.
 */
function toCel(value: Json): CelInput {
  chargeRead(value);
  if (isObject(value)) return layered([value]);
  if (isList(value)) return celList(value.map((item) => (isOversizeNumber(item) ? asNumber(item) : toCel(item))));
  return isOversizeNumber(value) ? asNumber(value) : value;
}

/** A number that a double would change becomes a value that the library throws on, when a rule reads it. */
function asNumber(value: { toString(): string }): CelInput {
  const text = value.toString();
  chargeText('read', text.length);
  charge(STEPS_PER_ITEM);
  return fitsDouble(text) ? Number(text) : (Symbol('oversize number') as unknown as CelInput);
}

const layered = (layers: View): CelInput => celMap(new LayeredMap(layers) as unknown as Map<string, CelInput>);

/** The part of Map that the library uses. It converts a member when a rule reads it, and not before. */
class LayeredMap {
  readonly #layers: View;

  constructor(layers: View) {
    this.#layers = layers;
  }

  get(key: unknown): CelInput | undefined {
    if (typeof key !== 'string') return undefined;
    const value = this.#layers.find((layer) => Object.hasOwn(layer, key))?.[key];
    return value === undefined ? undefined : toCel(value);
  }

  #whole(): Map<string, CelInput | undefined> {
    const keys = this.#layers.flatMap(Object.keys);
    charge(keys.length * STEPS_PER_ITEM);
    for (const key of keys) chargeText('read', key.length);
    return new Map(keys.map((key) => [key, this.get(key)]));
  }

  get size(): number {
    return this.#whole().size;
  }

  keys() {
    return this.#whole().keys();
  }

  values() {
    return this.#whole().values();
  }

  entries() {
    return this.#whole().entries();
  }

  forEach(visit: (value: CelInput | undefined, key: string) => void): void {
    this.#whole().forEach(visit);
  }
}

/** What a condition can read about one effect of an item of a call. Each variable is built only if it is read. */
export class CallBindings implements Bindings, Fields {
  readonly #input: RuntimeDecisionInput;
  readonly #call: Circumstances;
  readonly #index: number;
  readonly #view: View;
  readonly #effect: Effect;
  #history: JsonObject | undefined;

  constructor(input: RuntimeDecisionInput, call: Circumstances, index: number, view: View, effect: Effect) {
    this.#input = input;
    this.#call = call;
    this.#index = index;
    this.#view = view;
    this.#effect = effect;
  }

  /** The same, if the effect had this resource and no other. */
  narrowedTo(resource: Resource): CallBindings {
    return new CallBindings(this.#input, this.#call, this.#index, this.#view, {
      ...this.#effect,
      resources: [resource],
    });
  }

  /** The same, for a rule that looks back. `valuesFor` gives its lookbacks' values for an item. */
  withHistory(valuesFor: (item: number) => JsonObject): CallBindings {
    const bindings = new CallBindings(this.#input, this.#call, this.#index, this.#view, this.#effect);
    bindings.#history = valuesFor(this.#index);
    return bindings;
  }

  get #item(): Item {
    return this.#call.request.items[this.#index] as Item;
  }

  /** Each variable that is an object, as JSON. */
  #layersOf(variable: string | undefined): View | undefined {
    const { statement } = this.#call.chain.leaf;
    switch (variable) {
      case 'args':
        return this.#view;
      case 'facts':
        return [this.#call.facts[this.#index] ?? {}];
      case 'principal':
        return [this.#input.principal, { type: statement.principal.type }];
      case 'actor':
        return [this.#input.agent, { type: statement.actor.type }];
      case 'hints':
        return [this.#call.hints];
      case 'claims':
        return [this.#call.authentication?.claims ?? {}];
      case HISTORY:
        return [this.#history ?? {}];
      case 'money': {
        const { money } = this.#item;
        const total = this.#call.request.money.find(({ currency }) => currency === money?.currency);
        return money && total && [{ amount: majorUnits(money), currency: money.currency, total: majorUnits(total) }];
      }
      default:
        return undefined;
    }
  }

  fieldAt(path: readonly string[]): Json | undefined {
    const first = path[1] ?? '';
    let value: Json | undefined = this.#layersOf(path[0])?.find((layer) => Object.hasOwn(layer, first));
    for (let step = 1; step < path.length; step++) {
      const key = path[step] as string;
      value = isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
    }
    return value;
  }

  /** What a condition reads at a path, for a person to see. */
  jsonAt([variable = '', ...path]: readonly string[]): Json | undefined {
    const layers = this.#layersOf(variable);
    if (layers) return path.length > 0 ? argumentIn(layers, path) : Object.assign({}, ...layers.toReversed());
    const { verbs, resources, traits = [] } = this.#effect;
    const others: JsonObject = {
      ...{ verbs, traits, resources: resources.map(({ uri }) => uri), seen: this.#call.seen },
      ...{ confined: this.confined, purpose: this.purpose, depth: Number(this.depth), now: this.#input.context.now },
    };
    return others[variable];
  }

  get args() {
    return layered(this.#view);
  }

  get [HISTORY]() {
    return layered(this.#layersOf(HISTORY) as View);
  }

  get money() {
    const [money] = this.#layersOf('money') ?? [];
    return money ? toCel(money) : null;
  }

  get facts() {
    return toCel(this.#call.facts[this.#index] ?? {});
  }

  get principal() {
    return layered(this.#layersOf('principal') as View);
  }

  get actor() {
    return layered(this.#layersOf('actor') as View);
  }

  get verbs() {
    return toCel(this.#effect.verbs);
  }

  get resources() {
    return toCel(this.#effect.resources.map(({ uri }) => uri));
  }

  get traits() {
    return toCel(this.#effect.traits ?? []);
  }

  get confined() {
    return this.#call.isConfined;
  }

  get purpose() {
    return this.#call.purpose ?? '';
  }

  get depth() {
    return BigInt(this.#call.chain.links.length - 1);
  }

  get seen() {
    return toCel(this.#call.seen);
  }

  get claims() {
    return layered(this.#layersOf('claims') as View);
  }

  get hints() {
    return toCel(this.#call.hints);
  }

  get now() {
    charge(STEPS_PER_ITEM);
    return timestampFromMs(Date.parse(this.#input.context.now));
  }
}
