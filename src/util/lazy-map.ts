/** A map whose entries are made when it is first read. */
export class LazyMap<Key, Value> implements ReadonlyMap<Key, Value> {
  readonly #make: () => Iterable<[Key, Value]>;
  #made: Map<Key, Value> | undefined;

  constructor(make: () => Iterable<[Key, Value]>) {
    this.#make = make;
  }

  get #map(): Map<Key, Value> {
    this.#made ??= new Map(this.#make());
    return this.#made;
  }

  get size(): number {
    return this.#map.size;
  }

  get = (key: Key) => this.#map.get(key);
  has = (key: Key) => this.#map.has(key);
  keys = () => this.#map.keys();
  values = () => this.#map.values();
  entries = () => this.#map.entries();
  forEach: ReadonlyMap<Key, Value>['forEach'] = (visit) => this.#map.forEach(visit);
  [Symbol.iterator] = () => this.#map.entries();
}
