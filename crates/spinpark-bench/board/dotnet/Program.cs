// The .NET entrant of the scoreboard. It speaks the protocol of src/driver/process.rs.
using System.Text.Json;

Console.ReadLine();
Console.WriteLine("\"Ready\"");
while (Console.ReadLine() is string line)
{
    var round = new Round(JsonDocument.Parse(line).RootElement);
    Workloads.Run(round);
    Console.WriteLine($"{{\"Sample\":{round.Meter.SampleJson()}}}");
}

/// <summary>The order for one round, as in src/round.rs.</summary>
sealed class Round(JsonElement order)
{
    public readonly string Primitive = order.GetProperty("load").GetProperty("primitive").GetString()!;
    public readonly string Shape = order.GetProperty("load").GetProperty("shape").GetString()!;
    public readonly int Threads = order.GetProperty("load").GetProperty("threads").GetInt32();
    public readonly int Width = order.GetProperty("load").GetProperty("width").GetInt32();
    public readonly Meter Meter = new(order.GetProperty("phases"));

    readonly uint[] hold = Table(order, "hold"), gap = Table(order, "gap"), rare = Table(order, "rare");

    public Cursor Hold(int thread) => new(hold, thread);
    public Cursor Gap(int thread) => new(gap, thread);
    public Cursor Rare(int thread) => new(rare, thread);

    /// <summary>Runs <paramref name="body"/> on each thread until the round is over.</summary>
    public void OnThreads(Action<int> body)
    {
        using var start = new Barrier(Threads + 1);
        var threads = Enumerable.Range(0, Threads)
            .Select(i => new Thread(() => { start.SignalAndWait(); body(i); }))
            .ToList();
        threads.ForEach(thread => thread.Start());
        start.SignalAndWait();
        Meter.Conduct();
        threads.ForEach(thread => thread.Join());
    }

    static uint[] Table(JsonElement order, string name) =>
        order.GetProperty(name).GetProperty("values").EnumerateArray().Select(n => n.GetUInt32()).ToArray();
}

/// <summary>One thread's place in a table of inputs, as in src/inputs.rs.</summary>
struct Cursor(uint[] values, int thread)
{
    int at = values.Length == 0 ? 0 : thread * 389 % values.Length;
    [ThreadStatic] static ulong chain;

    public uint Draw()
    {
        if (values.Length == 0) return 0;
        uint value = values[at];
        at = at + 1 == values.Length ? 0 : at + 1;
        return value;
    }

    /// <summary>Computes for the next span, with the same steps as the Rust entrants.</summary>
    [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
    public void Spend()
    {
        uint steps = Draw();
        if (steps == 0) return;
        ulong x = chain | 1;
        for (; steps > 0; steps--) x = (x ^ (x >> 29)) * 0x9E3779B97F4A7C15;
        chain = x;
    }
}
